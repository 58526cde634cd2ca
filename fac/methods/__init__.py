"""The methods: each is a preset with a part for each role, and each role's parts have a folder.

To add a part, such as a clusterer:

1. In its role's folder, write a frozen dataclass of its settings that fills the role's protocol in `protocols`.
2. Give it a name in `registry.ROLES`. ``--set clusterer=NAME`` then picks it, and the role's tests run it.
3. Run ``make docs``, which puts its settings into the reference.

A new method is an entry of `presets.PRESETS`. `fac.learner.pipeline` calls the parts in turn.
"""
