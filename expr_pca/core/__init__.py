"""The numerics: arrays in, frozen dataclasses out. No AnnData, files or plots."""
