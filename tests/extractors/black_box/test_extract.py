import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.extractors.black_box import queries
from rulewright.extractors.black_box.agreement import agreement_loss
from rulewright.extractors.methods.auto.losses import Ordinal, Softmax
from rulewright.extractors.training.labelled import dataset
from rulewright.extractors.training.synthetic import synthetic_rows

TEXT = ["housing", "employment", "purpose"]
LOANS, NEW = (
    make_loans(rows, seed).drop(columns="loan_id").astype({"savings": float}) for rows, seed in ((800, 0), (3000, 1))
)
X, Y = LOANS.drop(columns="status"), LOANS["status"]


@pytest.fixture(autouse=True)
def fewer_queries(monkeypatch):
    monkeypatch.setattr(queries, "SYNTHETIC_ROWS", 2000)


def agreement(rulebook, frame, answers):
    return (rw.Engine(rulebook).decide_frame(frame)["prediction"].astype(object) == np.asarray(answers)).mean()


def test_a_pipeline_is_explained_in_the_frames_own_columns_better_than_by_cart():
    coder = make_column_transformer((OneHotEncoder(), TEXT), remainder=make_pipeline(SimpleImputer(), StandardScaler()))
    model = make_pipeline(coder, LogisticRegression()).fit(X, Y)
    rulebook = rw.extract(model, LOANS, max_terms=10)  # The frame may hold columns that the model does not read.
    assert rulebook.terms <= 10 and set(rulebook.attributes) <= set(X.columns)
    answers = model.predict(NEW[X.columns])
    cart = DecisionTreeClassifier(max_leaf_nodes=11, random_state=0).fit(pd.get_dummies(X), model.predict(X))
    found, scores = agreement(rulebook, NEW, answers), rulebook.origin.scores
    assert 1 - found < 0.5 * (1 - cart.score(pd.get_dummies(NEW[X.columns]), answers))
    assert scores["fidelity"] == pytest.approx(found, abs=0.04) and scores["fidelity_rows"] in (159, 160)
    assert scores["constant"] == pytest.approx((model.predict(X) == "repaid").mean(), abs=0.01)


def test_fidelity_is_measured_on_rows_that_the_search_did_not_see():
    # The model is a look-up table of noise, which rules can fit on the rows that they see and on no others.
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"key": rng.random(200).round(6)})
    table = dict(zip(frame.key, rng.random(200) < 0.5))
    rulebook = rw.extract(lambda rows: rows.key.map(table), frame, max_terms=60)
    assert rulebook.origin.curve[-1]["training_accuracy"] > 0.65 and rulebook.origin.scores["fidelity"] < 0.6


@pytest.mark.parametrize(
    ("answer", "yes"),
    [
        (lambda odds: np.where(odds > 0, "high", "low"), "high"),
        (lambda odds: odds > 0, True),
        (lambda odds: (odds > 0) * 1.0, 1),
        (lambda odds: 1 / (1 + np.exp(-odds.to_numpy()[:, None])), 1),
        (lambda odds: np.column_stack([-odds, odds]), 1),
    ],
)
def test_a_function_may_give_labels_chances_or_logits(answer, yes):
    calls = []

    def model(rows):
        calls.append(rows)
        return answer((rows.debt - 500 * rows.age) / 5000)

    rulebook = rw.extract(model, X, max_terms=2)
    decided = rw.Engine(rulebook).decide_frame(NEW)["prediction"]
    assert ((decided == yes) == (NEW.debt > 500 * NEW.age)).mean() > 0.98
    assert len(calls) == 2 and all(rows.dtypes.equals(X.dtypes) for rows in calls)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("native", [False, True])
def test_boosted_trees_with_categories_and_three_classes(library, native):
    module = pytest.importorskip(library)
    frame = X.astype(dict.fromkeys(TEXT, "category"))
    y = np.select([X.housing == "rent", X.debt > 12000], [0, 1], 2)
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(frame, y)
    else:
        model = module.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(frame, y)
    box = (model.get_booster() if library == "xgboost" else model.booster_) if native else model
    rulebook = rw.extract(box, frame, plain=True)
    assert rulebook.terms <= 3 and agreement(rulebook, frame, model.predict(frame)) > 0.99


def test_a_model_fitted_on_an_array_is_given_arrays_and_excluded_columns_stay_out():
    numbers = X[["income", "debt", "late_payments"]] / [1e4, 1e4, 1]
    model = LogisticRegression().fit(numbers.to_numpy(), Y)
    assert set(rw.extract(model, numbers, max_terms=6, exclude="income").attributes) == {"debt", "late_payments"}
    assert set(rw.extract(model, numbers.to_numpy()).attributes) == {"x0", "x1", "x2"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("model.pkl", "no such file"),
        (object(), "predict"),
        (lambda rows: np.ones(len(rows), int), "nothing to explain"),
        (lambda rows: rows.nothing, "AttributeError"),
        (lambda rows: [0, 1], "each row"),
        (lambda rows: rows.savings / 1e9, "missing"),
        (lambda rows: LinearRegression().fit(X[["age"]], X.debt).predict(rows[["age"]]), "neither classes nor chances"),
        (LogisticRegression(), "not fitted"),
        (lambda rows: np.where(rows.age > 40, "old", None), "no class for row"),
        (LinearRegression().fit(X[["age"]], np.ones(len(X))), "nothing to explain"),
        (LinearRegression().fit(X[["age"]], X[["debt", "age"]]), "one number for each row"),
    ],
)
def test_a_model_that_cannot_be_explained_is_refused(model, message):
    with pytest.raises(rw.Error, match=message):
        rw.extract(model, X)


def test_synthetic_rows_are_new_but_never_impossible():
    rng = np.random.default_rng(0)
    online = rng.random(600) < 0.6
    frame = pd.DataFrame(rng.integers(5, size=(600, 4))).add_prefix("x")
    frame = frame.assign(
        net=np.where(online, "fibre", "none"), tv=np.where(online & (rng.random(600) < 0.5), "yes", "no")
    )
    columns = dataset(frame.assign(y=online), "y")[0].columns
    made = pd.DataFrame({each.name: each.to_series() for each in synthetic_rows(columns, 3000, rng)})
    assert not ((made.net == "none") & (made.tv == "yes")).any()
    assert len(made.drop_duplicates()) > 2 * len(frame.drop_duplicates())
    assert (made.net == "fibre").mean() == pytest.approx(online.mean(), abs=0.05)


@pytest.mark.parametrize("setting", [{"progress": True}, {"plain": "no"}])
def test_settings_of_the_wrong_kind_are_refused(setting):
    with pytest.raises(rw.Error, match=f"{next(iter(setting))} is "):
        rw.extract(lambda rows: rows["debt"] > 15000, X, **setting)


def test_lightgbm_is_given_its_own_columns_in_order_though_their_names_have_spaces():
    lightgbm = pytest.importorskip("lightgbm")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["net pay", "age"])
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(frame, frame["net pay"] > 0)
    rulebook = rw.extract(model, frame[["age", "net pay"]], max_terms=1, exclude=None)
    assert agreement(rulebook, frame, model.predict(frame)) > 0.97


def test_copied_rows_do_not_flatter_fidelity():
    rows = pd.DataFrame(np.random.default_rng(0).random((100, 3))).add_prefix("x")
    rulebook = rw.extract(lambda f: (f.x0 * 1e6).round() % 2 == 0, pd.concat([rows] * 20))
    assert rulebook.origin.scores["fidelity"] < 0.8  # No rule foretells a sixth decimal.


def test_blended_rows_keep_correlations_that_swaps_break_and_hold_only_real_values():
    rng = np.random.default_rng(0)
    income = rng.lognormal(size=300)
    frame = pd.DataFrame({"income": income, "spent": income * rng.lognormal(0, 0.5, 300)})
    frame = frame.assign(savings=np.where(rng.random(300) < 0.2, np.nan, rng.random(300))).round(3)
    columns = dataset(frame.assign(y=income > 1), "y")[0].columns

    def made(**how):
        return pd.DataFrame({each.name: each.data for each in synthetic_rows(columns, 3000, rng, rivals=1, **how)})

    def correlation(rows):
        return rows.income.corr(rows.spent, method="spearman")

    blended = made(blend=True)
    assert correlation(made()) < correlation(frame) - 0.1 < correlation(frame) - 0.05 < correlation(blended)
    assert all(blended[name].dropna().isin(frame[name]).all() for name in frame)
    assert blended.savings.isna().mean() == pytest.approx(frame.savings.isna().mean(), abs=0.03)
    assert len(blended.drop_duplicates()) > 2500


def test_knots_are_settled_between_those_of_the_grid():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(0, 100, (1000, 2)), columns=["a", "b"])

    def model(rows):
        return 3 * rows.a.clip(37, 62) + rows.b.clip(12, 43)

    rulebook = rw.extract(model, frame, max_terms=2, amount=True)
    assert rulebook.terms == 2 and rulebook.origin.scores.r2 > 0.999


def test_gaps_take_no_terms_unless_they_matter_and_count_as_they_were_fitted():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(10, 20, (3000, 4))).add_prefix("x").mask(rng.random((3000, 4)) < 0.1)

    def model(rows):
        return rows.fillna(10) @ [1, 2, 3, 4] > 145

    rulebook = rw.extract(model, frame[:600], max_terms=4)
    assert agreement(rulebook, frame, model(frame)) > 0.98


def test_confidence_is_the_chance_of_agreeing_even_with_a_timid_model():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    rulebook = rw.extract(lambda rows: 0.5 + np.tanh(rows.a + rows.b) / 100, frame, max_terms=2)
    decided = rw.Engine(rulebook).decide_frame(frame)
    agrees = decided["prediction"] == (frame.a + frame.b > 0)
    assert agrees.mean() > 0.98 and decided["prediction_confidence"].mean() == pytest.approx(agrees.mean(), abs=0.03)


@pytest.mark.parametrize("plain", [Ordinal(np.eye(3)[:, [0, 1, 2, 1]], (0, 1, 2)), Softmax(np.eye(3)[:, [0, 1, 2, 1]])])
def test_an_agreement_loss_has_the_slope_that_it_states_and_levels_off(plain):
    loss = agreement_loss(plain)
    outputs = np.random.default_rng(0).normal(size=(len(loss.start), 4))
    for output, step in enumerate(1e-4 * np.eye(len(outputs))[:, :, None]):
        slope = (loss.by_row(outputs + step) - loss.by_row(outputs - step)) / 2e-4
        assert -loss.derivatives(outputs).residual[output] == pytest.approx(slope, abs=1e-4)
    assert loss.total(1000 * outputs) < 20 < plain.total(1000 * outputs)


def test_a_model_with_a_cut_off_of_its_own_is_explained_by_what_it_decides():
    numbers = X[["income", "debt"]] / 1e4
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(numbers, Y)
    assert agreement(rw.extract(model, numbers, max_terms=2), numbers, model.predict(numbers)) > 0.97


def test_a_plain_amount_counts_real_rows_and_is_still_an_amount_as_text():
    homes = pd.DataFrame({"area": np.random.default_rng(0).integers(40, 250, 300)})
    prices = np.where(homes.area > 100, 200_000, 100_000)
    rulebook = rw.extract(lambda rows: np.where(rows.area > 100, 200_000, 100_000), homes, amount=True, plain=True)
    assert {rule.then: rule.support for rule in rulebook.decision().rules} == pd.Series(prices).value_counts().to_dict()
    text = rw.parse(str(rulebook))
    assert rw.evaluate(text, homes.assign(prediction=prices + 7)).mae == 7
    assert not rw.Engine(text).decide_frame(homes, probabilities=True).filter(like="probability").shape[1]
    assert "probability" not in rw.Engine(text).to_sql(dialect="sqlite", table="homes")
