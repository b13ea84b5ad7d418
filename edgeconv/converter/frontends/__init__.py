"""Translators from other frameworks' graphs."""
