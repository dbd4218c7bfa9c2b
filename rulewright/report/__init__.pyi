# The public names, for editors and for `rulewright.lazy`. Each line needs its `as`, which marks it as exported.

from rulewright.report.amounts import AmountReview as AmountReview
from rulewright.report.card_charts import cutoff_picture as cutoff_picture
from rulewright.report.document import Report as Report
from rulewright.report.document import report as report
from rulewright.report.document import write_report as write_report
from rulewright.report.drawing import Picture as Picture
from rulewright.report.drift import Bin as Bin
from rulewright.report.drift import Drift as Drift
from rulewright.report.performance import Group as Group
from rulewright.report.performance import Performance as Performance
from rulewright.report.protected import Protected as Protected
from rulewright.report.protected import ProtectedGroup as ProtectedGroup
from rulewright.report.protected import Proxy as Proxy
from rulewright.report.review import Review as Review
from rulewright.report.statistics import Estimate as Estimate
from rulewright.report.statistics import Roc as Roc
