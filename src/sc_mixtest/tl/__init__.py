"""Tools: each checks its inputs, computes, and then writes its result once."""

from sc_mixtest.tl._mixing import mixing_sensitivity, unrestricted_mixing, within_state_mixing

__all__ = ["mixing_sensitivity", "unrestricted_mixing", "within_state_mixing"]
