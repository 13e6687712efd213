"""Write api.md from the signatures and docstrings of the public names: python docs/make_api.py"""

import dataclasses
import inspect
import re
from pathlib import Path

from sklearn.base import BaseEstimator

import steepest

PAGE = Path(__file__).with_name("api.md")

# A name belongs to the first topic that has its package.
TOPICS = [
    ("Saving and loading", "model-file.md", ("jobs.model_file",)),
    ("Advice", "advice.md", ("jobs.diagnosis", "advice")),
    ("Tables and jobs", "commands.md", ("jobs", "tables", "errors")),
    ("Tuning", "tuning.md", ("selection",)),
    ("Networks and the perceptron", "networks.md", ("models.neural", "models.linear.perceptron")),
    ("Linear models", "linear-models.md", ("models.linear",)),
    ("Generative models", "generative.md", ("models.generative",)),
    ("Support vector machines", "svm.md", ("models.svm",)),
    ("Local regression", "local-regression.md", ("models.local",)),
    ("Deep models", "deep.md", ("models.deep",)),
    ("Clustering", "clustering.md", ("models.cluster",)),
    ("Decomposition", "decomposition.md", ("models.decomposition",)),
    ("Anomaly detection", "anomalies.md", ("models.anomaly",)),
    ("Recommending", "recommending.md", ("models.recommend",)),
    ("Hidden Markov models", "sequences.md", ("models.sequence",)),
    ("Planning", "planning.md", ("models.planning",)),
    ("Learning by acting", "reinforcement.md", ("models.reinforcement",)),
    ("Control", "control.md", ("models.control",)),
    ("Plots", "plots.md", ("plot",)),
]
# These mean what they do in scikit-learn, so their signatures are enough.
USUAL = {
    *("fit", "fit_predict", "fit_transform", "transform", "inverse_transform"),
    *("predict", "predict_proba", "predict_log_proba", "get_feature_names_out"),
}
# Private names, scikit-learn's plumbing, and what only other parts of Steepest call.
HIDDEN = re.compile(r"_.*|set_\w+_request|get_params|input_columns|predict_rows|rule|trained")
BUILT_BY_USERS = {"KalmanFilter", "MDP"}
HEAD = """# API reference

`python docs/make_api.py` writes this page from the docstrings. Import each name from `steepest`.
Estimators also have the methods that they inherit from scikit-learn, such as `get_params`.

| Guide | Names |
|---|---|"""


def public_names():
    names = {name: getattr(steepest, name) for name in steepest.__all__ if name != "plot"}
    return names | {f"plot.{name}": getattr(steepest.plot, name) for name in steepest.plot.__all__}


def docstring(thing):
    """Its own docstring: not a parent's, nor the signature that a dataclass puts in its place."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def call(name, function):
    """How it is called, without annotations."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"<function .*? at \w+>", "...", f"`{name}{inspect.Signature(parameters)}`")


def one_line(text):
    return " ".join(text.split())


def paragraphs(text):
    """A docstring as Markdown, with NumPy's sections as lists."""
    for paragraph in text.split("\n\n"):
        section = re.match(r"(\w+)\n-{3,}\n(.*)", paragraph, re.DOTALL)
        if paragraph.startswith("    "):
            yield paragraph  # Equations
            continue
        if not section:
            yield "\n".join(one_line(item) for item in re.split(r"\n(?=- )", paragraph))
            continue
        entries = []
        for entry in re.split(r"\n(?=\S)", re.sub(r",\n(?=\S)", ", ", section[2])):
            head, _, meaning = entry.partition("\n")
            names, _, kind = head.partition(" : ")
            line = f"- `{names}`" + (f" ({kind})" if kind else "")
            entries.append(f"{line}: {one_line(meaning)}" if meaning else line)
        yield "\n".join([f"{section[1]}:", *entries])


def members(cls):
    """The fields, properties and methods that Steepest gives a class."""
    own = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("steepest."):
            own |= vars(base)
    is_estimator = issubclass(cls, BaseEstimator)
    # The fields of a job's result are its workings. Its docstring names those for users.
    has_fields = dataclasses.is_dataclass(cls) and not cls.__module__.startswith("steepest.jobs")
    fields = dataclasses.fields(cls) if has_fields else ()
    listed = [f"`{field.name}`" for field in fields if not HIDDEN.fullmatch(field.name)]
    described = []
    for name, member in sorted(own.items()):
        if HIDDEN.fullmatch(name) or not hasattr(member, "__get__"):
            continue
        member = getattr(cls, name)
        if is_estimator and name.endswith("_"):
            continue  # The class's docstring lists its fitted attributes
        label = call(name, member) if callable(member) else f"`{name}`"
        summary = one_line(docstring(member).split("\n\n")[0])
        is_scikit_learns = ":ref:" in summary or (is_estimator and name in USUAL)
        if summary and not is_scikit_learns:
            described.append(f"- {label}: {summary}")
        else:
            listed.append(label)
    if listed or described:
        yield "\n".join([f"Members: {', '.join(listed)}".rstrip(), *described])


def entry(name, thing):
    yield f"### {name}"
    # Results and errors are handed to the user, who never calls their constructors.
    if not inspect.isclass(thing) or issubclass(thing, BaseEstimator) or name in BUILT_BY_USERS:
        yield call(name, thing)
    yield from paragraphs(docstring(thing))
    if inspect.isclass(thing):
        yield from members(thing)


def render():
    topics = {topic: {} for topic in TOPICS}
    for name, thing in sorted(public_names().items(), key=lambda item: item[0].lower()):
        package = thing.__module__.removeprefix("steepest.")
        topic = next((topic for topic in TOPICS if package.startswith(topic[2])), None)
        if topic is None:
            raise LookupError(f"Add {package}, which holds {name}, to TOPICS.")
        topics[topic][name] = thing
    index, body = [HEAD], []
    for (title, guide, _), names in topics.items():
        links = ", ".join(f"[{name}](#{name.lower().replace('.', '')})" for name in names)
        index.append(f"| [{title}]({guide}) | {links} |")
        body.append(f"## {title}")
        for name, thing in names.items():
            body.extend(entry(name, thing))
    return "\n\n".join(["\n".join(index), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
