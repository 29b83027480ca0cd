#pragma once

#include <map>

#include "userspace/base/status.h"
#include "userspace/metadata/kubernetes/pod_directory.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

// Selectors on the labels of whole processes. A process is profiled if it matches any include, or
// there is none, and no exclude. The default rules admit every process.
class ProcessRules {
 public:
  using Labels = std::map<std::string, std::string>;
  // A label's value, which is empty if there is no such label. Nothing while it is about to change.
  using LabelReader = absl::FunctionRef<std::optional<std::string>(std::string_view)>;
  enum class Decision { kExcluded, kUndecided, kIncluded };

  static constexpr size_t kMaxSelectors = 64;

  // `fixed_labels` are those that every process has. With `pods`, processes have their pods'
  // labels, and a pod can opt out.
  static absl::StatusOr<ProcessRules> Parse(const std::vector<std::string>& include,
                                            const std::vector<std::string>& exclude,
                                            Labels fixed_labels,
                                            std::shared_ptr<const PodDirectory> pods = nullptr);

  // Also demands those of the selector's conditions that are about whole processes.
  void Narrow(const Selector& selector, schema::DeclaredLabels declared = {});

  bool empty() const { return include_.empty() && exclude_.empty() && required_.empty() && !pods_; }
  const PodDirectory* pods() const { return pods_.get(); }
  bool Mention(std::string_view label) const;
  Decision Decide(LabelReader label) const;

 private:
  using Conditions = std::vector<Selector::Matcher>;

  absl::StatusOr<Conditions> ParseOne(const std::string& text) const;
  Decision Match(const Conditions& conditions, LabelReader label) const;

  std::vector<Conditions> include_;
  std::vector<Conditions> exclude_;
  Conditions required_;
  Labels fixed_labels_;
  std::shared_ptr<const PodDirectory> pods_;
};

}  // namespace everflame
