"""Where images and ready-made features come from: folders, manifests and array files.

To add an input format:

- A file that lists photos: write a module like `manifest`, which gives `Item`s by session, and call it by suffix
  from `list_photos` (for `extract`) and `list_all_photos` (for `predict`) in `listing`. `listing.is_manifest` says
  which files `init` takes, and which lose their rows from a session once they no longer list them.
- A file of features: add its suffix to `FEATURE_SUFFIXES` and its reader to `_load`, in `feature_files`.
- A kind of image: add its suffix to `folders.IMAGE_SUFFIXES`, and its decoder to `_FORMATS` in `fac.backbone.images`.
- A public benchmark: add a reader to `layouts.LAYOUTS`, and its name to the help of ``--dataset`` in `fac.cli.options`.
"""
