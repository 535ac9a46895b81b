"""The files of an exported folder, as Jinja templates."""
