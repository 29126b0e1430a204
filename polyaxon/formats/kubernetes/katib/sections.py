"""The keys of a Katib Experiment."""

from typing import Annotated, Any, Literal

from pydantic import Field

from polyaxon.formats.core.limits import MAX_AXES
from polyaxon.formats.core.validation import Text
from polyaxon.spec.fields import Count, PositiveCount, Section
from polyaxon.spec.metric_source import MAX_PATTERNS, MetricName, PairPattern

API_VERSION = "kubeflow.org/v1beta1"

Name = Annotated[str, Field(min_length=1, max_length=250)]
Options = list[Text]


class MetricStrategy(Section):
    name: MetricName
    value: Literal["min", "max", "latest"]


class Objective(Section):
    type: Literal["minimize", "maximize"]
    objectiveMetricName: MetricName
    goal: float | None = None
    additionalMetricNames: Annotated[list[MetricName], Field(max_length=100)] = []
    metricStrategies: list[MetricStrategy] = []


class Setting(Section):
    name: str
    value: Text


class Algorithm(Section):
    algorithmName: str
    algorithmSettings: list[Setting] = []


class FeasibleSpace(Section):
    min: str | None = None
    max: str | None = None
    step: str | None = None
    distribution: Literal["uniform", "logUniform", "normal", "logNormal", "unknown"] = "uniform"
    list: Options = []


class Parameter(Section):
    name: Name
    parameterType: Literal["int", "double", "discrete", "categorical"]
    feasibleSpace: FeasibleSpace


class TrialParameter(Section):
    name: Name
    reference: Name
    description: str = ""


class ConfigMapSource(Section):
    configMapName: str
    templatePath: str
    configMapNamespace: str | None = None


class TrialTemplate(Section):
    trialSpec: dict[str, Any] | None = None
    configMap: ConfigMapSource | None = None
    trialParameters: Annotated[list[TrialParameter], Field(max_length=2 * MAX_AXES)] = []
    primaryContainerName: str | None = None
    primaryPodLabels: dict[str, Text] = {}
    successCondition: str = ""
    failureCondition: str = ""
    retain: bool = False


class FileSystemPath(Section):
    path: Annotated[str, Field(max_length=1000)] = ""
    kind: Literal["File", "Directory"] | None = None
    format: Literal["TEXT", "JSON"] = "TEXT"


class Filter(Section):
    metricsFormat: Annotated[list[PairPattern], Field(max_length=MAX_PATTERNS)] = []


class CollectorSource(Section):
    fileSystemPath: FileSystemPath = FileSystemPath()
    filter: Filter = Filter()
    httpGet: Any = None


class Collector(Section):
    kind: Literal["StdOut", "File", "TensorFlowEvent", "None", "Push", "Custom", "PrometheusMetric"] = "StdOut"
    customCollector: Any = None


class MetricsCollector(Section):
    collector: Collector = Collector()
    source: CollectorSource = CollectorSource()


class ExperimentSpec(Section):
    objective: Objective
    algorithm: Algorithm
    parameters: Annotated[list[Parameter], Field(min_length=1, max_length=MAX_AXES)]
    trialTemplate: TrialTemplate
    earlyStopping: Algorithm | None = None
    parallelTrialCount: PositiveCount = 3
    maxTrialCount: PositiveCount | None = None
    maxFailedTrialCount: Count | None = None
    metricsCollectorSpec: MetricsCollector = MetricsCollector()
    resumePolicy: Literal["Never", "LongRunning", "FromVolume"] = "Never"
