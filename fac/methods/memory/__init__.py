"""The role ``memory``: the statistics that stand in for earlier sessions' images, and replay from them."""
