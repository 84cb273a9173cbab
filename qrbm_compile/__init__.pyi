from .data.gearbox import simulate_gearbox as simulate_gearbox
from .data.readers import read_data as read_data
from .errors import QRBMError as QRBMError
from .ir import BoltzmannMachine as BoltzmannMachine
from .ir import Network as Network
from .ir import ProductLayer as ProductLayer
from .ir import RotationLayer as RotationLayer
from .learn.classifier import QRBMClassifier as QRBMClassifier
from .learn.contrastive import train_boltzmann as train_boltzmann
from .learn.features import BandEnergies as BandEnergies
from .learn.features import SpectralMagnitudes as SpectralMagnitudes
from .learn.workflow import train as train
from .learn.workflow import train_unsupervised as train_unsupervised
from .model.file import load as load
from .model.file import save as save
from .model.model import Model as Model
from .program import Program as Program
from .program import compile as compile
from .runtime import estimate as estimate
from .runtime import next_jobs as next_jobs
from .runtime import plan as plan
from .runtime import run as run
from .runtime import sample as sample
from .runtime.result import Result as Result
from .target import Target as Target
from .target import load_target as load_target

__version__: str
