from .control import cancel as cancel
from .control import retry as retry
from .control import status as status
from .coordinator import run_sweep as run_sweep
from .plan import dry_run as dry_run
from .results import export as export
from .results import load_results as load_results
