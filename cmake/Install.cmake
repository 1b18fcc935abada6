# A relocatable tree, and a package of it.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mlip)

install(TARGETS mlip-shared EXPORT mlip-targets)
install(TARGETS mlip-shared LIBRARY DESTINATION mlip COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY core/include/mlip TYPE INCLUDE)
install(EXPORT mlip-targets NAMESPACE mlip:: FILE mlipConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(mlipConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/mlipConfigVersion.cmake DESTINATION ${package_folder})

if(MLIP_PROGRAMS)
  install(TARGETS mlip mlip-train)
  install(TARGETS mlip mlip-train RUNTIME DESTINATION mlip/bin COMPONENT python EXCLUDE_FROM_ALL)
endif()
if(TARGET mlipplugin) # in a folder of its own, since LAMMPS loads every plugin on its path
  install(TARGETS mlipplugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/mlip)
  if(TARGET mlipkkplugin)
    install(TARGETS mlipkkplugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/mlip)
  endif()
endif()
install(DIRECTORY potentials examples DESTINATION ${CMAKE_INSTALL_DATADIR}/mlip
  USE_SOURCE_PERMISSIONS PATTERN quickstart.sh EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES CHANGELOG.md README.md LICENSE TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Graph-network interatomic potentials for LAMMPS")
set(CPACK_PACKAGE_CONTACT "the mlip project")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
