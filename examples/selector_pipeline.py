"""Select features inside a scikit-learn pipeline, and measure the error to expect on new rows."""

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import ParetoFeatureSelector, assess

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# The model that will use the columns is also the one that chooses among subsets.
model = make_pipeline(StandardScaler(), RidgeClassifier())
selector = ParetoFeatureSelector(model, max_features=8, max_evals=300, random_state=0)
pipeline = make_pipeline(selector, model).fit(X_train, y_train)

print(selector.subsets_)
print("\nPicked:", ", ".join(selector.get_feature_names_out()))
print(f"Error on the test rows: {1 - pipeline.score(X_test, y_test):.3f}\n")
print(selector.alternatives(X_train, y_train))

# Unlike the pipeline, the final model predicts from the picked columns alone.
final = selector.final_model(X_train, y_train)
print("\nPredicted:", final.predict(X_test[selector.get_feature_names_out()].head()), "\n")

# Without rows to spare for a test set, nested cross-validation estimates the same held-out error.
print(assess(selector, X, y))
