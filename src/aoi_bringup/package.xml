<?xml version="1.0"?>
<package format="3">
  <name>aoi_bringup</name>
  <version>0.1.0</version>
  <description>Cell configuration, launch files and the aoi command</description>
  <maintainer email="maintainers@users.noreply.aoicell.example">AOI cell maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>aoi_camera</exec_depend>
  <exec_depend>aoi_cell</exec_depend>
  <exec_depend>aoi_core</exec_depend>
  <exec_depend>aoi_inference</exec_depend>
  <exec_depend>aoi_inspection</exec_depend>
  <exec_depend>aoi_interfaces</exec_depend>
  <exec_depend>aoi_lighting</exec_depend>
  <exec_depend>aoi_line</exec_depend>
  <exec_depend>aoi_recipe</exec_depend>
  <exec_depend>aoi_rqt</exec_depend>
  <exec_depend>aoi_sim</exec_depend>
  <exec_depend>aoi_stage</exec_depend>
  <exec_depend>aoi_stitching</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-pydantic</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-rosbags-pip</exec_depend>
  <exec_depend>python3-typer</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
