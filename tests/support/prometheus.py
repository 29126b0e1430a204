from prometheus_client.parser import text_string_to_metric_families


def figures_in(exposition):
    """Each value under its name, which its label's value follows after a colon."""
    samples = (sample for family in text_string_to_metric_families(exposition) for sample in family.samples)
    return {":".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}
