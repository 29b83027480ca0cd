"""Has the real Parca scrape an agent as docs/scraping.md says, and compares what it gives back."""

import json
import os
import pathlib
import re
import sys
import time

from compare import AGENT, Comparison
from servers import Parca, Route, await_condition

MANUAL = pathlib.Path(__file__).parents[3] / "docs/scraping.md"


class Scraping(Comparison):
    def __init__(self) -> None:
        parca = Parca(os.environ["PARCA"], 7070, "scraper")
        super().__init__([parca])
        self.routes = [Route("parca scraping", "", {}, lambda query: parca.read(query, otlp=False))]
        token = pathlib.Path("token").absolute()
        token.write_text("secret")
        (documented,) = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        documented = documented.replace("127.0.0.1:7979", AGENT)
        config = parca.folder / "parca.yaml"
        storage = json.dumps(json.loads(config.read_text())["object_storage"])
        config.write_text(
            documented.replace("/etc/everflame/token", str(token)) + f"object_storage: {storage}\n"
        )

    def agent_config(self) -> dict[str, object]:
        return {"token_file": "token"}

    def drain(self) -> None:
        """The queue is never empty for long, so this waits for a discovery and two scrapes."""
        time.sleep(45)

    def run(self) -> None:
        self.start_jvm()
        self.start_agent()
        self.start_stores()
        await_condition(lambda: self.metric("everflame_scraped_profiles_total"), "a scrape")
        self.settle("Undisturbed", self.work())
        self.outage("The store restarts", None)
        self.judge("The whole run", self.all_truth, self.began, self.routes)


if __name__ == "__main__":
    scraping = Scraping()
    scraping.run()
    sys.exit(scraping.failures != 0)
