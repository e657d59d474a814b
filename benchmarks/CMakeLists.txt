add_executable(replay_speed replay_speed.c)
set_target_properties(replay_speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(replay_speed PRIVATE vt_analysis)
