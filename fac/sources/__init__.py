"""Where images and ready-made features come from: folders, manifests and array files."""
