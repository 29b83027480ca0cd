# Debian's Python is the one that has python3-yaml.
function(chart_test name file label)
  add_test(NAME Chart.${name} COMMAND /usr/bin/python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/${file}" ${name})
  set_tests_properties(Chart.${name} PROPERTIES LABELS ${label} TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "EVERFLAME_BUILD=${PROJECT_BINARY_DIR};EVERFLAME_TOOLS=${EVERFLAME_TOOLS}")
endfunction()

foreach(name Rendering Agent Alerts ApiServer)
  chart_test(${name} chart_test.py chart)
endforeach()
chart_test(Network network_test.py integration)
chart_test(Dashboards dashboards_test.py integration)
