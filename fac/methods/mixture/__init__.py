"""The default method's one model: categories with several components, and the search for them."""
