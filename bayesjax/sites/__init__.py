"""Factor sites for NumPyro models, and the inference that goes with them."""

from bayesjax.sites.marginal import draw_groups, marginalize
from bayesjax.sites.observation import observe
from bayesjax.sites.pseudo_marginal import PseudoMarginal, adjusted_log_likelihood

__all__ = ["PseudoMarginal", "adjusted_log_likelihood", "draw_groups", "marginalize", "observe"]
