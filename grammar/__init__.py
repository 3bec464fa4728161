"""The Lark grammar and the editors' grammar."""
