"""The JVM jobs that the benchmarks run, and their profiles with lines and mappings."""

import dataclasses
import pathlib
import re
import typing
import zipfile

import profilers

HERE = pathlib.Path(__file__).resolve().parent
METHOD_MAPPINGS = {"[java:compiled]", "[java:inlined]", "[java:interpreted]"}


class Frame(typing.NamedTuple):
    name: str
    line: int
    mapping: str

    def is_method(self):
        return self.mapping in METHOD_MAPPINGS


@dataclasses.dataclass
class Sample:
    count: int
    tid: int
    frames: list[Frame]  # Outermost first, without the kernel's.


@dataclasses.dataclass
class Job:
    home: pathlib.Path
    class_path: str
    arguments: list[str]
    landmark: str  # The threads that count are those that ever run this method.

    def command(self, options=()):
        return [f"{self.home}/bin/java", *options, "-cp", self.class_path, *self.arguments]


def java_home(version):
    return (profilers.TOOLS / f"jdk{version}/bin/java").resolve().parents[1]


def compile_here(name, version, class_path, directory):
    javac = f"{java_home(version)}/bin/javac"
    profilers.run([javac, "-proc:none", "-cp", class_path, "-d", ".", f"{HERE}/{name}.java"],
                  directory)


def spark(directory, seconds):
    jars = sorted(profilers.TOOLS.glob("spark/**/pyspark/jars/*.jar"))
    if not jars:
        raise SystemExit("Spark is missing. Run: scripts/install-test-tools spark")
    class_path = ":".join(map(str, [directory, *jars]))
    compile_here("SparkJob", 17, class_path, directory)
    # What spark-submit would open.
    packages = ["java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch"]
    opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in packages]
    return Job(java_home(17), class_path, [*opens, "-Xmx1g", "SparkJob", str(seconds)],
               "org.apache.spark.executor.Executor$TaskRunner.run")


def flink(directory):
    jars = sorted(profilers.TOOLS.glob("flink/**/pyflink/lib/*.jar"))
    if not jars:
        raise SystemExit("Flink is missing. Run: scripts/install-test-tools flink")
    class_path = ":".join(map(str, [directory, *jars]))
    compile_here("FlinkJob", 17, class_path, directory)
    return Job(java_home(17), class_path, ["-Xmx1g", "FlinkJob"],
               "org.apache.flink.runtime.taskmanager.Task.run")


def javac(directory):
    """Compiles the JDK's own XML module."""
    with zipfile.ZipFile(java_home(25) / "lib/src.zip") as archive:
        names = list(filter(re.compile(r"java\.xml/.+/.+\.java").fullmatch, archive.namelist()))
        archive.extractall(directory, names)
    pathlib.Path(directory, "sources").write_text("\n".join(names))
    arguments = ["com.sun.tools.javac.Main", "-nowarn", "-d", "classes",
                 "--patch-module", "java.xml=java.xml", "@sources"]
    return Job(java_home(25), directory, arguments, "com.sun.tools.javac.Main.main")


def jfr_options(hertz):
    """Flight Recorder with nothing but its sampler, and as deep as Everflame goes."""
    event = "+jdk.ExecutionSample"
    return ["-XX:FlightRecorderOptions:stackdepth=1024",
            f"-XX:StartFlightRecording:filename=peer.jfr,settings=none,"
            f"{event}#enabled=true,{event}#period={round(1000 / hertz)}ms"]


def read_locations(text, mappings):
    """Each location's frames, innermost first, by its number."""
    locations = {}
    for number, mapping, lines in re.findall(r"^ *(\d+): \S+ (?:M=(\d+) )?(.*\n(?: {9}.*\n)*)",
                                             text, re.MULTILINE):
        calls = re.findall(r"^ *(.*?) \S*?:(-?\d+)(?::\d+)? s=", lines, re.MULTILINE)
        locations[number] = [Frame(name, int(line), mappings.get(mapping, ""))
                             for name, line in calls]
    return locations


def read_samples(file, directory):
    raw = profilers.run(["pprof", "-symbolize=none", "-raw", file], directory)
    _, samples, locations, mappings = re.split(r"^(?:Samples:|Locations|Mappings)\n", raw,
                                               flags=re.MULTILINE)
    frames = read_locations(locations, dict(re.findall(r"^(\d+): \S+ (\S*)", mappings, re.M)))
    column = [kind.partition("/")[0] for kind in samples.splitlines()[0].split()].index("samples")
    for values, stack, labels in re.findall(r"^([ \d]+):([ \d]*)\n((?: +[a-z].*\n)*)", samples,
                                            re.MULTILINE):
        user = [frame for number in stack.split() for frame in frames[number]
                if frame.mapping != "[kernel]"]
        tid = int(re.findall(r"\btid:\[(\d+)", labels)[0])
        yield Sample(int(values.split()[column]), tid, user[::-1])
