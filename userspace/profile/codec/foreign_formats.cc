#include "userspace/profile/codec/foreign_formats.h"

#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <deque>
#include <span>

#include "userspace/base/text.h"
#include "userspace/profile/codec/folded_line.h"

namespace everflame {
namespace {

struct ForeignFormat {
  const char* start;  // A pattern for the first bytes.
  const char* name;
  const char* advice;  // FILE stands for the file.
};

constexpr const char* kUsePprof = "convert it with: pprof -proto PROGRAM FILE > out.pb.gz";
constexpr const char* kUseSource = "use the pprof or folded file that it was made from";

// clang-format off
constexpr ForeignFormat kBinaryFormats[] = {
    {R"(FLR\x00)", "a Java Flight Recorder (JFR) recording",
     "async-profiler's jfrconv converts it: jfrconv -o collapsed FILE out.folded"},
    {"PERFILE2|2ELIFREP", "a perf.data file",
     "convert it with: perf script report stackcollapse -i FILE > out.folded"},
    {R"(\x00{8}\x03\x00{15}|\x00{4}\x03\x00{7})", "a CPU profile in pprof's legacy format", kUsePprof},
    {R"(go 1\.\d+ trace\x00)", "a Go execution trace",
     "take a profile from it with: go tool trace -pprof=sched FILE > out.pb.gz"},
    {R"(JAVA PROFILE 1\.)", "a Java heap dump",
     "to see what allocates, use: everflame record -e alloc -p PID"},
    {R"(\x7fELF)", "a program or a core dump, not pprof or folded text",
     "to profile a program, use: everflame record -- FILE"},
    {R"(PK\x03\x04)", "a zip archive", "unpack it with: unzip FILE"},
    {R"((?s:.{257})ustar[ \x00])", "a tar archive", "unpack it with: tar -xf FILE"},
    {R"(\x28\xb5\x2f\xfd)", "compressed with zstd", "unpack it with: zstd -dc FILE > out"},
    {R"(\xfd7zXZ\x00)", "compressed with xz", "unpack it with: xz -dc FILE > out"},
    {R"(BZh\d1AY&SY)", "compressed with bzip2", "unpack it with: bzip2 -dc FILE > out"},
    {R"(\x1f\x8b)", "still gzipped", "unpack it with: gzip -dc FILE > out"},
    {R"(\xff\xfe|\xfe\xff)", "UTF-16 text",
     "convert it with: iconv -f UTF-16 -t UTF-8 FILE > out.folded"},
};

// Folded text may well begin with "<module>", "{main}" or "[unknown]".
constexpr ForeignFormat kTextFormats[] = {
    {R"re(\{\s*"(nodes|startTime)"(?s:.*)"callFrame")re", "a V8 .cpuprofile",
     R"jq(convert it with: jq -r 'INDEX(.nodes[]; .id) as $n | (reduce .samples[] as $s ({}; .["\($s)"] += 1)) as $c | def fold: (.callFrame.functionName | sub("^$"; "(anonymous)")) as $f | "\($f) \($c["\(.id)"] // 0)", "\($f);\($n["\(.children[]?)"] | fold)"; .nodes[0] | fold' FILE > out.folded)jq"},
    {R"re(\{(?s:.*)"type"\s*:\s*"evented")re", "a speedscope file of events",
     "have its producer write folded text or pprof instead"},
    {R"(\{(?s:.*)(speedscope\.app/file-format|"shared"\s*:\s*\{\s*"frames"))", "a speedscope file",
     R"jq(convert it with: jq -r '.shared.frames as $f | .profiles[] | [.samples, .weights] | transpose[] | "\([$f[.[0][]].name] | join(";")); \(.[1])"' FILE > out.folded)jq"},
    {R"((\[\s*)?\{\s*")", "JSON, which cannot be read back",
     "have its producer write folded text or pprof instead"},
    {R"((?i)<!doctype html|<html[ >])", "an HTML page, which cannot be read back",
     "open it in a browser, or use the pprof or folded file that it was made from"},
    {R"(<\?xml |<svg )", "an SVG picture or other XML", kUseSource},
    {R"([\w./-]+ profile: (total \d|\s*\d+:)|--- (contention|mutex|heapz|growthz|threadz))",
     "a profile in pprof's legacy text format", kUsePprof},
    {R"(((File|Build ID): .*\n)*Type: \w+\r?\n|PeriodType: )", "a report that pprof printed", kUseSource},
    {R"(goroutine \d+ \[.*\]:)", "a dump of Go's goroutines",
     "fetch it again without ?debug=2, which gives pprof"},
    {R"((#.*\n)*# (Overhead|Children) )", "a report that perf printed",
     "convert the recording instead: perf script report stackcollapse -i perf.data > out.folded"},
    {R"((#.*\n|\r?\n)*[^;\n]*\s-?\d+(/\d+)? +(\[\d+\] +)?(\d+\.\d+: |(\d+ +)?[\w:/-]+: *\r?\n\s*[0-9a-f]+ ))",
     "the output of perf script",
     "if it has stacks (-g), FlameGraph's script converts it: stackcollapse-perf.pl FILE > out.folded"},
    {R"((.*\n){0,3}Full thread dump )", "a Java thread dump",
     "FlameGraph's script converts it: stackcollapse-jstack.pl FILE > out.folded"},
    {R"(Attach(ing|ed) \d+ probes?(?s:.*)\n@\w*\[\n)", "the output of bpftrace",
     "FlameGraph's script converts it: stackcollapse-bpftrace.pl FILE > out.folded"},
    {R"(--- Execution profile ---)", "async-profiler's summary",
     "record it again with: asprof -o collapsed"},
    {R"(# callgrind format|version: 1\r?\ncreator: )", "a callgrind profile, which has no whole stacks",
     "open it in KCachegrind"},
    {R"(version https://git-lfs)", "a Git LFS pointer", "fetch the file itself with: git lfs pull"},
};
// clang-format on

std::string ShellWord(std::string_view path) {
  std::string text = ToPrintable(path);
  if (RE2::FullMatch(text, R"([\w./+:@,=-]+)")) return text;
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

class FormatFinder {
 public:
  explicit FormatFinder(std::span<const ForeignFormat> formats) : formats_(formats) {
    for (const ForeignFormat& format : formats) starts_.emplace_back(format.start, RE2::Latin1);
  }

  const ForeignFormat* Find(std::string_view content) const {
    constexpr size_t kHeadBytes = 64 << 10;  // perf's header can be long.
    content = content.substr(0, kHeadBytes);
    for (size_t i = 0; i < formats_.size(); ++i) {
      re2::StringPiece head(content.data(), content.size());
      if (RE2::Consume(&head, starts_[i])) return &formats_[i];
    }
    return nullptr;
  }

 private:
  std::span<const ForeignFormat> formats_;
  std::deque<RE2> starts_;
};

}  // namespace

std::optional<std::string> DescribeForeignFormat(std::string_view content, std::string_view path) {
  static const FormatFinder binary_formats(kBinaryFormats);
  static const FormatFinder text_formats(kTextFormats);
  const ForeignFormat* format = binary_formats.Find(content);
  if (format == nullptr && IsText(content)) {
    format = text_formats.Find(Trim(WithoutByteOrderMark(content)));
  }
  if (format == nullptr) return std::nullopt;
  return std::string("it is ") + format->name + "; " +
         absl::StrReplaceAll(format->advice, {{"FILE", ShellWord(path)}});
}

}  // namespace everflame
