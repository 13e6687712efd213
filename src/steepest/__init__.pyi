from . import plot as plot
from .advice.ceiling import ceiling_analysis as ceiling_analysis
from .advice.estimators.ablation import ablation as ablation
from .errors import InputError as InputError
from .jobs.diagnosis import diagnose as diagnose
from .jobs.model_file import load as load
from .jobs.model_file import save as save
from .jobs.trained_model import TrainedModel as TrainedModel
from .jobs.training import train as train
from .models.anomaly.gaussian import GaussianAnomalyDetector as GaussianAnomalyDetector
from .models.cluster.kmeans import KMeans as KMeans
from .models.cluster.mixture import GaussianMixture as GaussianMixture
from .models.decomposition.factors import BoundaryWarning as BoundaryWarning
from .models.decomposition.factors import FactorAnalysis as FactorAnalysis
from .models.decomposition.ica import ICA as ICA
from .models.decomposition.pca import PCA as PCA
from .models.generative.count_bayes import BernoulliNB as BernoulliNB
from .models.generative.count_bayes import MultinomialNB as MultinomialNB
from .models.generative.discriminant import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from .models.generative.discriminant import (
    QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis,
)
from .models.generative.gaussian_bayes import GaussianNB as GaussianNB
from .models.generative.mixed_bayes import NaiveBayes as NaiveBayes
from .models.linear.bayesian import BayesianRidge as BayesianRidge
from .models.linear.glm import GLM as GLM
from .models.linear.lasso import ElasticNet as ElasticNet
from .models.linear.lasso import Lasso as Lasso
from .models.linear.lasso import enet_path as enet_path
from .models.linear.lasso import lasso_path as lasso_path
from .models.linear.least_squares import LinearRegression as LinearRegression
from .models.linear.least_squares import Ridge as Ridge
from .models.linear.least_squares import ridge_path as ridge_path
from .models.linear.logistic import LogisticRegression as LogisticRegression
from .models.linear.perceptron import Perceptron as Perceptron
from .models.linear.separation import SeparationWarning as SeparationWarning
from .models.local.regression import LocallyWeightedRegression as LocallyWeightedRegression
from .models.neural.classifier import MLPClassifier as MLPClassifier
from .models.neural.gradient_check import check_gradient as check_gradient
from .models.neural.regressor import MLPRegressor as MLPRegressor
from .models.recommend.cost import rating_cost as rating_cost
from .models.recommend.filtering import CollaborativeFilter as CollaborativeFilter
from .models.svm.classifier import SVC as SVC
from .models.svm.linear import LinearSVC as LinearSVC
from .models.svm.regressor import SVR as SVR
from .selection.bounds import generalization_bound as generalization_bound
from .selection.bounds import sample_complexity as sample_complexity
from .selection.estimators.curves import learning_curve as learning_curve
from .selection.estimators.features import select_features as select_features
from .selection.estimators.tuning import tune as tune
from .tables.reader import read_table as read_table

__version__: str
