"""Search the breast cancer data for small, accurate subsets; print the front and save its plot."""

from sklearn.datasets import load_breast_cancer

import deap_fs

PICTURE = "breast_cancer.png"


def main():
    data = load_breast_cancer()
    problem = deap_fs.FeatureSelectionProblem(
        data.data, data.target, feature_names=data.feature_names
    )
    result = deap_fs.SparseNSGA2(problem, max_evals=5000, seed=0).run()
    print(result)

    try:
        ax = deap_fs.plots.fronts(result)
    except ImportError as missing_extra:
        print(f"\nNo plot was saved. {missing_extra}")
    else:
        ax.set_title("Breast cancer: the best subsets found among 30 features")
        ax.figure.savefig(PICTURE)
        print(f"\nSaved the plot as {PICTURE}")


if __name__ == "__main__":
    main()
