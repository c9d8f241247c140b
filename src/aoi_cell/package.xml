<?xml version="1.0"?>
<package format="3">
  <name>aoi_cell</name>
  <version>0.1.0</version>
  <description>The inspection cycle, the verdict and the records</description>
  <maintainer email="maintainers@users.noreply.aoicell.example">AOI cell maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>aoi_camera</exec_depend>
  <exec_depend>aoi_core</exec_depend>
  <exec_depend>aoi_inference</exec_depend>
  <exec_depend>aoi_inspection</exec_depend>
  <exec_depend>aoi_interfaces</exec_depend>
  <exec_depend>aoi_line</exec_depend>
  <exec_depend>aoi_recipe</exec_depend>
  <exec_depend>aoi_stage</exec_depend>
  <exec_depend>aoi_stitching</exec_depend>
  <exec_depend>python3-alembic</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-sqlalchemy</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
