"""The only code that reads inputs from an AnnData, or knows how results are stored in one."""
