"""The role ``trainer``: learning the representation further. All but `frozen` and `images` import torch."""
