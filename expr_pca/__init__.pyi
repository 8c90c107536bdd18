from . import datasets as datasets
from . import get as get
from . import io as io
from . import pl as pl
from . import pp as pp
from . import results as results
from . import tl as tl
from .io import read as read
from .messages import InputError as InputError
from .messages import StudyWarning as StudyWarning
from .workflow.correct import correct as correct
from .workflow.pca import pca as pca
from .workflow.qc import QcResult as QcResult
from .workflow.qc import qc as qc
from .workflow.top import top as top

__version__: str
from .workflow.config import read_config as read_config
from .workflow.merge import merge as merge
