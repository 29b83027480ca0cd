#include "userspace/render/report_json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace everflame {
namespace {

using ReportNode = nlohmann::ordered_json;

double ToMillionths(double value) { return std::round(value * 1e6) / 1e6; }

ReportNode WithoutEmptyMembers(const ReportNode& object) {
  ReportNode kept = ReportNode::object();
  for (const auto& [name, value] : object.items()) {
    const bool is_blank = value.is_string() && value.get_ref<const std::string&>().empty();
    if (!value.is_null() && !is_blank) kept[name] = value;
  }
  return kept;
}

ReportNode OptionalNode(const std::optional<int64_t>& number) {
  return number ? ReportNode(*number) : ReportNode();
}

ReportNode StatesNode(const StateSeconds& states) {
  nlohmann::json node = nlohmann::json::object();  // The ordered kind is slow with many keys.
  for (const auto& [state, seconds] : states) node[state] = ToMillionths(seconds);
  return node;
}

template <typename Item, typename ToNode>
ReportNode ListNode(const std::vector<Item>& items, ToNode to_node) {
  ReportNode list = ReportNode::array();
  for (const Item& item : items) list.push_back(to_node(item));
  return list;
}

// A summary is often shown alone, and every JVM's process is called java.
std::string SummaryOf(const Finding& finding, const Report& report) {
  const bool is_ambiguous = std::ranges::any_of(report.processes, [&](const ProcessTimes& other) {
    return other.process == finding.process && other.service_name != finding.service_name;
  });
  if (!is_ambiguous || finding.service_name.empty()) return finding.summary;
  return finding.service_name + ": " + finding.summary;
}

ReportNode FindingNode(const Finding& finding, const Report& report) {
  ReportNode node = WithoutEmptyMembers(
      {{"kind", finding.kind},
       {"summary", SummaryOf(finding, report)},
       {"advice", finding.advice},
       {"pid", OptionalNode(finding.pid)},
       {"node", finding.node},
       {"service_name", finding.service_name},
       {"pod", finding.pod},
       {"thread", finding.thread},
       {"seconds", ToMillionths(finding.seconds)},
       {"selector", finding.selector},
       {"type", finding.type},
       {"function", finding.function},
       {"stack", finding.stack.empty() ? ReportNode() : ReportNode(finding.stack)}});
  node["process"] = finding.process;
  return node;
}

ReportNode GroupNode(const GroupTimes& group) {
  return WithoutEmptyMembers({{"name", group.name},
                              {"selector", group.selector},
                              {"threads", group.threads},
                              {"state_seconds", StatesNode(group.state_seconds)},
                              {"idle_seconds", ToMillionths(group.idle_seconds)}});
}

ReportNode ProcessNode(const ProcessTimes& process) {
  return WithoutEmptyMembers({{"process", process.process},
                              {"pid", OptionalNode(process.pid)},
                              {"node", process.node},
                              {"service_name", process.service_name},
                              {"pod", process.pod},
                              {"selector", process.selector},
                              {"threads", process.threads},
                              {"state_seconds", StatesNode(process.state_seconds)},
                              {"idle_seconds", ToMillionths(process.idle_seconds)},
                              {"groups", ListNode(process.groups, GroupNode)}});
}

ReportNode HotspotsNode(const Hotspots& hotspots) {
  const auto row_node = [](const Hotspots::Row& row) {
    return ReportNode{{"name", row.name}, {"amount", ToMillionths(row.amount)}};
  };
  return {{"title", hotspots.title},
          {"type", hotspots.type},
          {"unit", hotspots.unit},
          {"total", ToMillionths(hotspots.total)},
          {"rows", ListNode(hotspots.rows, row_node)}};
}

ReportNode BlindSpotNode(const BlindSpot& spot) {
  return {{"kind", spot.kind}, {"note", spot.note}};
}

ReportNode NotesNode(const Trust& trust) {
  ReportNode notes = ListNode(trust.blind_spots, [](const BlindSpot& spot) { return spot.note; });
  for (const std::string& note : trust.notes) notes.push_back(note);
  for (const std::string& warning : trust.warnings) notes.push_back(warning);
  return notes;
}

}  // namespace

std::string ReportJson(const Report& report) {
  const Trust& trust = report.trust;
  const ReportNode node = {
      {"start_unix_seconds", ToMillionths(static_cast<double>(report.start_unix_ns) / 1e9)},
      {"duration_seconds", ToMillionths(report.duration_seconds)},
      {"findings",
       ListNode(report.findings, [&](const Finding& each) { return FindingNode(each, report); })},
      {"processes", ListNode(report.processes, ProcessNode)},
      {"hotspots", ListNode(report.hotspots, HotspotsNode)},
      {"trust", WithoutEmptyMembers({{"judged", trust.judged},
                                     {"blind_spots", ListNode(trust.blind_spots, BlindSpotNode)},
                                     {"samples", OptionalNode(trust.samples)},
                                     {"lost_samples", trust.lost_samples},
                                     {"truncated_share", ToMillionths(trust.truncated_share)},
                                     {"truncated_stacks", trust.truncated_stacks},
                                     {"no_stack_share", ToMillionths(trust.no_stack_share)},
                                     {"notes", NotesNode(trust)}})}};
  return node.dump(-1, ' ', /*ensure_ascii=*/true, ReportNode::error_handler_t::replace);
}

}  // namespace everflame
