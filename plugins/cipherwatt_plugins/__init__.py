"""The bundled plugins, found by entry points as any third party's are."""
