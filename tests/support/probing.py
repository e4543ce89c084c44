"""Asks the probes of a command that a test has started."""

import http.client

from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import free_port


class Probes:
    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def get(self, path):
        """The status and the body, or (None, "") if nothing listens."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return None, ""
        finally:
            connection.close()

    def status(self, path):
        return self.get(path)[0]

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def value(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        found = [
            each.value
            for each in self.samples()
            if each.name == name and labels.items() <= each.labels.items()
        ]
        return sum(found) if found else None
