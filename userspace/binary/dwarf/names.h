#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "userspace/binary/dwarf/unit.h"

namespace everflame {

struct DwarfName {
  std::string qualifier;  // Such as "ns::Foo::", for a name that is not mangled.
  std::string name;       // Empty if the function has none.
};

// Names functions during one pass. After link-time optimisation or dwz, their declarations lie in
// other units or in another file, so this keeps the units that it has had to open.
class DwarfNames {
 public:
  DwarfName Find(DwarfUnit& home, const DwarfReference& function);

 private:
  // What an entry and those that it refers to say together.
  struct Declaration {
    std::string name;
    std::string linkage_name;
    DwarfReference last;
  };

  Declaration Follow(DwarfUnit& home, DwarfReference entry);
  std::string QualifierOf(DwarfUnit& home, DwarfReference declaration);
  DwarfUnit* UnitAround(DwarfUnit& home, const DwarfReference& entry);

  std::map<DwarfFile*, std::vector<uint64_t>> unit_starts_;  // As far as they have been needed.
  std::map<DwarfReference, std::unique_ptr<DwarfUnit>> units_;
  size_t unit_bytes_ = 0;
};

}  // namespace everflame
