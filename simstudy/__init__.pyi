from . import analysis as analysis
from . import examples as examples
from . import metrics as metrics
from . import models as models
from . import planning as planning
from . import plots as plots
from . import tables as tables
from .api import compare as compare
from .api import draw as draw
from .api import explore as explore
from .api import fit as fit
from .api import plan as plan
from .api import replay as replay
from .api import run as run
from .core.errors import InputError as InputError
from .outcomes.competing import competing_outcome as competing_outcome
from .outcomes.survival import interval_outcome as interval_outcome
from .outcomes.survival import survival_outcome as survival_outcome
from .runner.backends.dask import Dask as Dask
from .runner.backends.slurm.backend import Slurm as Slurm
from .sources.scenario import Scenario as Scenario
from .study.files import load_study as load_study
from .study.study import Study as Study

__version__: str
