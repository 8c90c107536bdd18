from .result import QcResult as QcResult
from .result import qc as qc
