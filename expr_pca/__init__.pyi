from . import datasets as datasets
from . import get as get
from . import io as io
from . import pl as pl
from . import pp as pp
from . import tl as tl
from .io import read as read
from .messages import InputError as InputError
from .messages import StudyWarning as StudyWarning
from .outputs import QcResult as QcResult
from .outputs import qc as qc

__version__: str
