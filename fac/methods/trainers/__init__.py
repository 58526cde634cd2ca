"""The role ``trainer``: learning the representation further. All but `frozen` import torch."""
