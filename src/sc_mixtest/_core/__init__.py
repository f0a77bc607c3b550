"""Arrays in, arrays out: nothing here knows about AnnData or plotting."""
