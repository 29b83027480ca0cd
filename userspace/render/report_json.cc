#include "userspace/render/report_json.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "userspace/base/json_writer.h"

namespace everflame {
namespace {

double ToMillionths(double value) { return std::round(value * 1e6) / 1e6; }

// A summary is often shown alone, and every JVM's process is called java.
std::string SummaryOf(const Finding& finding, const Report& report) {
  const bool is_ambiguous = std::ranges::any_of(report.processes, [&](const ProcessTimes& other) {
    return other.process == finding.process && other.service_name != finding.service_name;
  });
  if (!is_ambiguous || finding.service_name.empty()) return finding.summary;
  return finding.service_name + ": " + finding.summary;
}

void WriteSeconds(std::string_view name, const StateSeconds& by_key, JsonWriter& json) {
  json.Object(name);
  for (const auto& [key, seconds] : by_key) json.Member(key, ToMillionths(seconds));
  json.End();
}

void WriteHolder(const Holder& holder, JsonWriter& json) {
  json.MemberIfAny("thread", holder.thread)
      .MemberIfAny("process", holder.process)
      .MemberIfAny("pid", holder.pid)
      .MemberIfAny("function", holder.function)
      .MemberIfAny("stack", holder.stack)
      .MemberIfAny("selector", holder.selector)
      .MemberIfAny("type", holder.type);
  WriteSeconds("state_seconds", holder.state_seconds, json);
}

void WriteCause(const Finding& finding, JsonWriter& json) {
  json.MemberIfAny("lock", finding.lock)
      .MemberIfAny("threads", finding.threads)
      .MemberIfAny("count", finding.count);
  for (const auto& [name, value] : {std::pair("longest_seconds", finding.longest_seconds),
                                    std::pair("start_unix_seconds", finding.start_unix_seconds),
                                    std::pair("quota_cores", finding.quota_cores)}) {
    if (value) json.Member(name, ToMillionths(*value));
  }
  if (!finding.neighbours.empty()) WriteSeconds("neighbours", finding.neighbours, json);
  if (finding.holders.empty()) return;
  WriteHolder(finding.holders[0], json.Object("holder"));
  json.End();
  if (finding.holders.size() == 1) return;
  json.Objects("chain", std::span(finding.holders).subspan(1), WriteHolder);
}

void WriteFinding(const Finding& finding, const Report& report, JsonWriter& json) {
  json.MemberIfAny("kind", finding.kind)
      .MemberIfAny("summary", SummaryOf(finding, report))
      .MemberIfAny("advice", finding.advice)
      .MemberIfAny("pid", finding.pid)
      .MemberIfAny("node", finding.node)
      .MemberIfAny("service_name", finding.service_name)
      .MemberIfAny("pod", finding.pod)
      .MemberIfAny("thread", finding.thread)
      .Member("seconds", ToMillionths(finding.seconds))
      .MemberIfAny("selector", finding.selector)
      .MemberIfAny("type", finding.type)
      .MemberIfAny("function", finding.function)
      .MemberIfAny("stack", finding.stack)
      .Member("process", finding.process);
  WriteCause(finding, json);
}

// Of a process, or of a group of its threads.
template <typename Times>
void WriteTimes(const Times& times, JsonWriter& json) {
  json.MemberIfAny("selector", times.selector).Member("threads", times.threads);
  WriteSeconds("state_seconds", times.state_seconds, json);
  json.Member("idle_seconds", ToMillionths(times.idle_seconds));
}

void WriteProcess(const ProcessTimes& process, JsonWriter& json) {
  json.MemberIfAny("process", process.process)
      .MemberIfAny("pid", process.pid)
      .MemberIfAny("node", process.node)
      .MemberIfAny("service_name", process.service_name)
      .MemberIfAny("pod", process.pod);
  WriteTimes(process, json);
  json.Objects("groups", process.groups, [](const GroupTimes& group, JsonWriter& each) {
    WriteTimes(group, each.MemberIfAny("name", group.name));
  });
}

void WriteHotspots(const Hotspots& hotspots, JsonWriter& json) {
  json.Member("title", hotspots.title).Member("type", hotspots.type).Member("unit", hotspots.unit);
  json.Member("total", ToMillionths(hotspots.total));
  json.Objects("rows", hotspots.rows, [](const Hotspots::Row& row, JsonWriter& each) {
    each.Member("name", row.name).Member("amount", ToMillionths(row.amount));
  });
}

void WriteTrust(const Trust& trust, JsonWriter& json) {
  json.Member("judged", trust.judged);
  json.Objects("blind_spots", trust.blind_spots, [](const BlindSpot& spot, JsonWriter& each) {
    each.Member("kind", spot.kind).Member("note", spot.note);
  });
  json.MemberIfAny("samples", trust.samples)
      .Member("lost_samples", trust.lost_samples)
      .Member("truncated_share", ToMillionths(trust.truncated_share))
      .Member("truncated_stacks", trust.truncated_stacks)
      .Member("no_stack_share", ToMillionths(trust.no_stack_share))
      .Array("notes");
  for (const BlindSpot& spot : trust.blind_spots) json.Value(spot.note);
  for (const std::string& note : trust.notes) json.Value(note);
  for (const std::string& warning : trust.warnings) json.Value(warning);
  json.End();
}

}  // namespace

std::string ReportJson(const Report& report) {
  JsonWriter json(JsonWriter::Charset::kAscii);
  json.Object()
      .Member("start_unix_seconds", ToMillionths(static_cast<double>(report.start_unix_ns) / 1e9))
      .Member("duration_seconds", ToMillionths(report.duration_seconds));
  json.Objects("findings", report.findings, [&](const Finding& finding, JsonWriter& each) {
    WriteFinding(finding, report, each);
  });
  json.Objects("processes", report.processes, WriteProcess);
  json.Objects("hotspots", report.hotspots, WriteHotspots);
  WriteTrust(report.trust, json.Object("trust"));
  return json.End().End().Take();
}

}  // namespace everflame
