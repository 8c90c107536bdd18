from ._apply_correction import apply_correction as apply_correction
from ._combat import combat as combat
from ._combat_seq import combat_seq as combat_seq
from ._normalize import normalize as normalize
from ._remove_batch_effect import remove_batch_effect as remove_batch_effect
from ._remove_pcs import remove_pcs as remove_pcs
