"""The batches' agreement, in words."""

from expr_pca.checks.agreement.comparison import ALPHA, Comparison, NoisyBatches, Outcome
from expr_pca.checks.findings import Finding
from expr_pca.messages import for_reader, listing

#: Effects that differ in size by this factor are said to.
_OTHER_SIZE = 1.5


def agreement(found: Comparison) -> Finding | None:
    """None if the batches hold too little effect to compare."""
    phenotype, column, evidence = found.phenotype.name, found.batch.name, found.figures()
    match found.outcome:
        case Outcome.DISAGREE:
            return Finding(
                "batch_interaction",
                "warning",
                f"The effect of {phenotype!r} is not the same in the batches of {column!r}. {correlations(found)}",
                "A pooled table averages different answers, and no correction changes that. Check that the groups are "
                "labelled and defined alike in each batch. Then analyse the batches apart, or report only what holds "
                "across them in a meta-analysis.",
                evidence=evidence,
                how=for_reader(python=f"ep.tl.meta_analysis(..., study={column!r})", terminal=""),
            )
        case Outcome.DIFFER_SLIGHTLY:
            return Finding(
                "batch_interaction",
                "note",
                f"The effect of {phenotype!r} differs a little between the batches of {column!r}. "
                + correlations(found),
                "The pooled table gives the average. Look at each batch before relying on the size of a fold change.",
                evidence=evidence,
            )
        case Outcome.AGREE:
            message = f"The batches of {column!r} agree on the effect of {phenotype!r}. {correlations(found)}"
            if found.p_value <= ALPHA:
                message += " Some genes do differ beyond their noise, but that is a small part of the whole."
            return Finding("batches_agree", "ok", message, evidence=evidence)
    return None


def correlations(found: Comparison) -> str:
    one = found.clearest
    batch, others = found.batches(one)
    what = f"fold changes of {found.contrast(one)}" if one.pair else "slopes"
    against = listing(others) if len(others) == 1 else f"the {len(others)} other batches"
    text = (
        f"The {what} in {batch!r} correlate at {one.correlation:z.2f} with those in {against}, where their noise would "
        f"allow {one.expected_correlation:.2f}."
    )
    if found.outcome is not Outcome.AGREE and not 1 / _OTHER_SIZE < one.relative_size < _OTHER_SIZE:
        text += f" They are much {'smaller' if one.relative_size < 1 else 'larger'} in {batch!r}."
    return text


def noisy(found: NoisyBatches, *, is_weighted: bool) -> Finding:
    batch, ratio = str(found.ratios.idxmax()), float(found.ratios.max())
    usual = "the other's" if found.ratios.count() == 2 else "a typical batch's"
    message = (
        f"Batch {batch!r} of {found.batch.name!r} is noisier: its genes vary with {ratio:.1f} times {usual} variance."
    )
    if is_weighted:
        step = "Keep its samples, and give them less weight."
    elif found.needs_weights:
        step = "Weights for each sample would allow for it."
    else:
        step = "The precision weights of the counts already allow for it."
    evidence = {"columns": [found.batch.name], "batch": batch, "variance_ratio": ratio, "p_value": found.p_value}
    return Finding("noisy_batch", "note", message, step, evidence=evidence)
