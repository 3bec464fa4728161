"""The language server. It joins `csdsl.language.editing` to the user's tables and to the protocol."""
