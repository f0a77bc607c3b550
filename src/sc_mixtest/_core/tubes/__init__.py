"""Find the tubes of a study that stand out."""
