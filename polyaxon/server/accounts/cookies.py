from django.http.request import split_domain_port


def name_on_the_wire(name: str, host: str, is_secure: bool) -> str:
    """Browsers let no other host set a __Host- cookie. They do share cookies between ports, so between two servers."""
    port = split_domain_port(host)[1]
    return "__Host-" * is_secure + name + (f"-{port}" if port else "")
