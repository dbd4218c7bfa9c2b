# The public names, for editors and for `rulewright.lazy`. Each line needs its `as`, which marks it as exported.

from rulewright.extractors.networks.coding import Input as Input
from rulewright.extractors.networks.model import Network as Network
from rulewright.extractors.networks.modular import combine as combine
from rulewright.extractors.networks.public import NetworkEvaluation as NetworkEvaluation
from rulewright.extractors.networks.public import choose_cutoff as choose_cutoff
from rulewright.extractors.networks.public import evaluate as evaluate
from rulewright.extractors.networks.public import from_sklearn as from_sklearn
from rulewright.extractors.networks.public import prune as prune
from rulewright.extractors.networks.public import train as train
from rulewright.extractors.networks.public import train_on_subsets as train_on_subsets
