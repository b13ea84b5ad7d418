"""From a GraphDef to plain functions: calls inlined, control flow nested, unused nodes gone."""
