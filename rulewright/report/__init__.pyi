# The public names, for editors and for `rulewright.lazy`. Each line needs its `as`, which marks it as exported.

from rulewright.report.document import Report as Report
from rulewright.report.document import report as report
from rulewright.report.document import write_report as write_report
from rulewright.report.listing import notebook_html as notebook_html
