"""The default method's one model: categories with several looks, and the search for them."""
