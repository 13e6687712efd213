from .errors import InputError as InputError
from .jobs.model_file import load as load
from .jobs.model_file import save as save
from .jobs.training import train as train
from .models.linear.glm import GLM as GLM
from .models.linear.least_squares import LinearRegression as LinearRegression
from .models.linear.least_squares import Ridge as Ridge
from .models.linear.logistic import LogisticRegression as LogisticRegression
from .tables.reader import read_table as read_table

__version__: str
