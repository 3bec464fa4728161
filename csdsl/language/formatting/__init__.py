"""The one layout of a spec, which `csdsl format` and editors apply."""
