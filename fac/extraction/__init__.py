"""From photos, or features made elsewhere, to a store's cached features. `extract.extract` lists the steps."""
