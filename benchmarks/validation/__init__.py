"""One module an experiment, each with a ``run`` that writes its tables and figures."""
