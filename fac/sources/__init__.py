"""Where images and ready-made features come from: folders, manifests and array files.

To add an input format:

- A file that lists photos: write a function like `tables.read_table`, which gives its `TableRow`s, in `formats`, and
  call it from `readers.read_rows`. `manifest` then checks the rows for `extract`, `predict` and `init` alike.
- A file of features: add what opens it to `array_files.OPENERS`, under its suffix.
- A kind of image: add its suffix to `IMAGE_SUFFIXES` in `fac.core.files`, and its decoder to
  `_FORMATS` in `fac.backbone.images`.
- A public benchmark: add a reader to `layouts.LAYOUTS`, and its name to the help of ``--dataset`` in `fac.cli.options`.
"""
