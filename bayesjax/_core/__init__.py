"""What every layer shares: the pytree base, input checks and precision."""

from bayesjax._core.precision import default_to_float64

default_to_float64()
