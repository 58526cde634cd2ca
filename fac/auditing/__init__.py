"""How right the names are, from a random sample that a person has labelled without seeing them."""
