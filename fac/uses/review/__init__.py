"""A person's decisions about categories and images: making them, keeping them, and taking them over."""
